# Builds the WebAssembly module. ../dist runs this from the top of the source tree.

OUT := build/js
HERE := bindings/js/wasm
# Where the host keeps fmt, Highway, nlohmann/json and xxHash. Only their headers are used.
HOST_INCLUDE ?= /usr/include
# Debian's Emscripten finds its own JavaScript tools here.
export NODE_PATH ?= /usr/share/nodejs

SOURCES := $(wildcard $(HERE)/*.cpp src/hash/*.cpp src/index/*.cpp src/core/*.cpp src/level/*.cpp \
  src/schemes/*.cpp) \
  $(addprefix src/live/,bounded_loads.cpp failover.cpp hash_wheel.cpp owner_cache.cpp published.cpp \
    random_points.cpp router.cpp) \
  $(addprefix src/formats/,pasted_text.cpp report_json.cpp ring_file.cpp strict_json.cpp)
# The package offers none of these.
LEFT_OUT := $(addprefix src/core/,compare.cpp detect.cpp version.cpp) \
  src/level/heavy_hitters.cpp src/level/skew%
OBJECTS := $(patsubst %.cpp,$(OUT)/%.o,$(filter-out $(LEFT_OUT),$(SOURCES)))
HEADERS := $(addprefix $(OUT)/include/,fmt hwy nlohmann xxhash.h)
PRECOMPILED := $(OUT)/O2.pch $(OUT)/Oz.pch

# What the library never uses, left out for size. Exceptions keep the type information they need.
UNUSED := -fno-rtti -DFMT_USE_LONG_DOUBLE=0 -DFMT_USE_FLOAT128=0 -DFMT_USE_INT128=0
FLAGS := -std=c++20 -DNDEBUG -ffp-contract=off -fwasm-exceptions -mbulk-memory -msign-ext \
  -mnontrapping-fptoint -DHWY_COMPILE_ONLY_SCALAR -DFMT_STATIC_THOUSANDS_SEPARATOR="','" \
  $(UNUSED) -Iinclude -Isrc -isystem $(OUT)/include -MMD -MP

# Lookups, table building and the inner loops of levelling are compiled for speed, and the rest for
# size.
SMALL := src/formats/% src/core/% src/level/% src/live/router.cpp src/live/bounded_loads.cpp \
  $(addprefix $(HERE)/,cluster.cpp fmt.cpp level.cpp)
FAST := src/core/placement.cpp src/level/allocation.cpp src/level/pieces.cpp
level = $(if $(filter-out $(FAST),$(filter $(SMALL),$(1))),Oz,O2)
SMALL_OBJECTS := $(filter $(addprefix $(OUT)/,$(SMALL:.cpp=.o)),$(OBJECTS))

# Like code compresses better side by side, and a second round of wasm-opt finds more to remove.
$(OUT)/keywheel.wasm: $(SMALL_OBJECTS) $(OBJECTS)
	em++ -Os -fwasm-exceptions --no-entry -sSTANDALONE_WASM -sALLOW_MEMORY_GROWTH \
	  -sINITIAL_MEMORY=4MB -sTOTAL_STACK=1MB -sBINARYEN_EXTRA_PASSES=-Os \
	  -sEXPORTED_FUNCTIONS=_malloc,_free $^ -o $@

$(OBJECTS): $(OUT)/%.o: %.cpp $(PRECOMPILED)
	@mkdir -p $(@D)
	@em++ $(FLAGS) -$(call level,$<) -include-pch $(OUT)/$(call level,$<).pch -c $< -o $@

$(PRECOMPILED): $(OUT)/%.pch: $(HERE)/common.hpp $(HERE)/Makefile | $(HEADERS)
	@em++ $(FLAGS) -$* -fpch-instantiate-templates -x c++-header $< -o $@

# Links, because the host's whole include folder would hide Emscripten's C library.
$(HEADERS):
	@mkdir -p $(@D)
	@ln -sfn $(HOST_INCLUDE)/$(@F) $@

-include $(OBJECTS:.o=.d) $(PRECOMPILED:.pch=.d)
