#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <keywheel/keywheel.hpp>

namespace keywheel {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

std::string with_nodes(const std::string& nodes, const std::string& fields = "") {
  return R"({"keywheel": 1, )" + fields + R"("nodes": [)" + nodes + "]}";
}

template <class Action>
Error error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("no keywheel::Error was thrown");
}

Error refusal(const std::string& text) {
  return error_of([&] { return parse_cluster(text); });
}

TEST(RingFile, EveryFieldSurvivesWritingAndReading) {
  const Cluster cluster{
      .scheme = "ring",
      .options = {{"points", std::int64_t{7}}, {"hash_tag", std::string("{}")}},
      .replicas = 2,
      .backend = "redis",
      .nodes = {{.name = R"(café "\)", .weight = 3, .zone = "z", .address = "[::1]:6379"},
                {.name = "10.0.0.1:6379", .points = {0, (1ULL << 53) + 1, UINT64_MAX}},
                {.name = "idle", .weight = 0}},
      .databases = {0, limits::database},
      .data = Data::cache};
  EXPECT_EQ(parse_cluster(format_cluster(cluster)), normalized(cluster));
  EXPECT_EQ(parse_cluster(format_cluster({})), normalized({}));
}

TEST(RingFile, ARingWithNoFieldOfFormat2IsWrittenAsFormat1) {
  EXPECT_EQ(
      format_cluster(parse_cluster(
          R"({"keywheel": 2, "backend": "redis", "data": "durable", "nodes": [{"name": "a"}]})")),
      R"({
  "keywheel": 1,
  "scheme": "wheel",
  "options": {"slots": 262144},
  "replicas": 1,
  "backend": "redis",
  "nodes": [
    {"name": "a", "weight": 1}
  ]
}
)");
}

TEST(RingFile, EachFieldOfFormat2RaisesTheVersionAndLeavesTheFingerprint) {
  const Cluster plain = parse_cluster(with_nodes(R"({"name": "a"})"));
  for (const std::string field : {R"("databases": [3],)", R"("data": "CACHE",)"}) {
    const Cluster cluster = parse_cluster(with_nodes(R"({"name": "a"})", field));
    Cluster moving = plain;
    moving.guard = {
        .fleet = "ab", .phase = Phase::move, .from = std::make_shared<Cluster>(cluster)};
    for (const Cluster& ring : {cluster, moving}) {
      EXPECT_THAT(format_cluster(ring), testing::StartsWith("{\n  \"keywheel\": 2,")) << field;
      EXPECT_EQ(parse_cluster(format_cluster(ring)), ring) << field;
      EXPECT_EQ(fingerprint(ring), fingerprint(plain)) << field;
    }
  }
}

TEST(RingFile, DatabasesAreSortedDistinctAndInRange) {
  EXPECT_THAT(parse_cluster(with_nodes("", R"("databases": [7, "0", 7.0, 2],)")).databases,
              testing::ElementsAre(0, 2, 7));
  EXPECT_EQ(refusal(with_nodes("", R"("databases": [4294967296],)")).code(), ErrorCode::limit);
  EXPECT_EQ(error_of([] { return normalized({.databases = {0, -1}}); }).code(), ErrorCode::invalid);
  EXPECT_EQ(error_of([] { return normalized({.databases = {limits::database + 1}}); }).code(),
            ErrorCode::limit);
}

TEST(RingFile, ReadsWhatEditorsAndTemplatesProduce) {
  const Cluster clean =
      parse_cluster(with_nodes(R"({"name": "a", "weight": 2})", R"("options": {"slots": 1024},)"));
  EXPECT_EQ(clean.nodes.at(0).weight, 2U);
  for (const char* const text : {
           "\xEF\xBB\xBF{\"keywheel\": 1,\r\n\"options\": {\"slots\": 1024},\r\n"
           "\"nodes\": [{\"name\": \"a\", \"weight\": 2}]}\r\n\r\n",
           R"({"nodes": [{"weight": "2", "name": "a"}], "options": {"slots": "1024"},
               "keywheel": "1"})",
           R"({"keywheel": 1.0, "scheme": "Wheel", "options": {"slots": 1024.0},
               "nodes": [{"name": "a", "weight": 2.0}]})",
       }) {
    EXPECT_EQ(parse_cluster(text), clean) << text;
  }
}

TEST(RingFile, PointsAreExactOrRefused) {
  const auto ring = [](const std::string& points) {
    return with_nodes(R"({"name": "a", "points": [)" + points + "]}", R"("scheme": "ring",)");
  };
  EXPECT_THAT(parse_cluster(ring(R"(9007199254740993, "18446744073709551615")")).nodes[0].points,
              testing::ElementsAre(9007199254740993U, UINT64_MAX));
  for (const char* const points : {"9007199254740993.0", "18446744073709551616", "-1", ""}) {
    EXPECT_THAT(refusal(ring(points)).what(), HasSubstr("points")) << points;
  }
}

TEST(RingFile, BadWeightsNameTheNodeAndTheField) {
  for (const std::string weight :
       {"-1", "1.5", "1000001", "4294967297", "1e30", "true", "null", R"("two")", R"("")", "[1]"}) {
    EXPECT_THAT(refusal(with_nodes(R"({"weight": )" + weight + R"(, "name": "a"})")).what(),
                HasSubstr(R"(node "a": weight must be a whole number from 0 to 1000000)"))
        << weight;
  }
}

TEST(RingFile, ErrorsNameTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {std::string("\xFF\xFE{\0", 4), "UTF-16"},
      {std::string("{\0\"\0", 4), "UTF-16"},
      {with_nodes("") + std::string(1, '\0') + "x", "NUL"},
      {"{\"keywheel\": 1,\n \"nodes\": [", "line 2, column 12: the JSON ends too early"},
      {"{\n// note\n}", "line 2, column 1: JSON allows no comments"},
      {with_nodes(R"({"name": "a"},)"), "no comma before ']'"},
      {with_nodes("{\"name\": \"caf\xE9\"}"), "not UTF-8"},
      {with_nodes(R"({"name": "a", "weight": 1e999})"), "too large"},
      {"[]", "must be an object"},
      {R"({"nodes": []})", R"("keywheel" is missing)"},
      {R"({"keywheel": 1})", R"("nodes" is missing)"},
      {R"({"future": true, "keywheel": 3})", "format version 3"},
      {with_nodes("", R"("databases": [],)"), "databases is empty"},
      {with_nodes("", R"("databases": 0,)"), "databases must be a list"},
      {with_nodes("", R"("databases": [-1],)"), "each of databases must be a whole number"},
      {with_nodes("", R"("databases": [0], "backend": "Memcached",)"), "memcached has none"},
      {with_nodes("", R"("data": "cahce",)"), R"(did you mean "cache"?)"},
      {with_nodes("", R"("data": "",)"), R"(data: "" is unknown)"},
      {with_nodes("", R"("data": true,)"), "data must be text"},
      {with_nodes("", R"("replica": 2,)"), R"(did you mean "replicas"?)"},
      {with_nodes("", R"("nodes": [],)"), R"("nodes" is given twice)"},
      {with_nodes("", R"("options": {"slots": 1024.5},)"), "slots"},
      {with_nodes(R"({"name": "a", "wieght": 2})"), R"(did you mean "weight"?)"},
      {with_nodes(R"({"name": "a"}, {"name": "b", "name": "c"})"), R"(nodes[1]: the field "name")"},
      {with_nodes(R"({"name": "a"}, {"zone": "z"})"), R"(nodes[1]: the field "name" is missing)"},
      {with_nodes(R"({"name": "twin"}, {"name": "twin"})"), "twin"},
      {with_nodes(R"({"name": 7})"), "name must be text"},
      {with_nodes(R"("a")"), "must be an object"},
  };
  for (const auto& [text, cause] : cases) {
    const Error error = refusal(text);
    EXPECT_EQ(error.code(), ErrorCode::invalid) << text;
    EXPECT_THAT(error.what(), HasSubstr(cause)) << text;
  }
}

TEST(RingFile, EveryTruncationIsCalledOne) {
  const std::string text = with_nodes(R"({"name": "é\u00e9", "weight": 12})");
  for (std::size_t size = 1; size < text.size(); ++size) {
    EXPECT_THAT(refusal(text.substr(0, size)).what(), HasSubstr("truncated")) << size;
  }
}

TEST(RingFile, ErrorsNeverRepeatAPassword) {
  for (const std::string& text : {
           with_nodes("", R"("password": "hunter2",)"),
           with_nodes("", R"("options": {"password": "hunter2"},)"),
           with_nodes(R"({"name": "a", "password": "hunter2"})"),
           with_nodes(R"({"name": "a", "address": "redis://:hunter2@host:6379"})"),
           with_nodes(R"({"name": "a", "address": {"password": "hunter2"}})"),
           with_nodes(R"({"name": "me:hunter2@host", "weight": -1})"),
           with_nodes(R"("me:hunter2@host")"),
           std::string(R"({"password": "hunter2\x"})"),
       }) {
    const Error error = refusal(text);
    EXPECT_EQ(error.code(), ErrorCode::invalid) << text;
    EXPECT_THAT(error.what(), Not(HasSubstr("hunter2")));
  }
}

TEST(RingFile, Limits) {
  std::string nodes = R"({"name": "0"})";
  for (std::size_t i = 1; i < limits::nodes; ++i) {
    nodes += R"(,{"name": ")" + std::to_string(i) + "\"}";
  }
  EXPECT_EQ(parse_cluster(with_nodes(nodes)).nodes.size(), limits::nodes);
  EXPECT_EQ(refusal(with_nodes(nodes + R"(,{"name": "extra"})")).code(), ErrorCode::limit);
  EXPECT_EQ(refusal(std::string(100'000, '[')).code(), ErrorCode::limit);
}

class RingFileOnDisk : public testing::Test {
 public:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  fs::path folder = fs::temp_directory_path() / ("keywheel-ring-" + std::to_string(::getpid()));
  fs::path path = folder / "ring.json";
  Cluster one = normalized({.nodes = {{.name = "a"}}});
  Cluster two = normalized({.nodes = {{.name = "a"}, {.name = "b"}}});
};

TEST_F(RingFileOnDisk, CreateRefusesWhatWriteReplaces) {
  EXPECT_EQ(error_of([&] { return read_cluster(path); }).code(), ErrorCode::not_found);
  create_cluster(path, one);
  EXPECT_EQ(error_of([&] { create_cluster(path, two); }).code(), ErrorCode::conflict);
  EXPECT_EQ(read_cluster(path), one);
  write_cluster(path, two);
  EXPECT_EQ(read_cluster(path), two);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(RingFileOnDisk, WritesThroughADanglingLink) {
  fs::create_symlink("target.json", path);
  write_cluster(path, one);
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(read_cluster(folder / "target.json"), one);
}

TEST_F(RingFileOnDisk, AnOversizedFileIsRefused) {
  std::ofstream{path}.close();
  fs::resize_file(path, limits::file_bytes + 1);
  EXPECT_EQ(error_of([&] { return read_cluster(path); }).code(), ErrorCode::limit);
}

TEST_F(RingFileOnDisk, AnInvalidEditChangesNothing) {
  write_cluster(path, one);
  const auto repeat_a_name = [](Cluster& cluster) { cluster.nodes.push_back({.name = "a"}); };
  EXPECT_THAT(error_of([&] { edit_cluster(path, repeat_a_name); }).what(), HasSubstr("ring.json"));
  EXPECT_EQ(read_cluster(path), one);
}

TEST_F(RingFileOnDisk, ThreadsLoseNoEditAndSeeOnlyWholeFiles) {
  write_cluster(path, {});
  {
    std::vector<std::jthread> editors(4);
    for (std::jthread& editor : editors) {
      editor = std::jthread([&] {
        for (std::size_t edits = 1; edits <= 10; ++edits) {
          edit_cluster(path, [](Cluster& cluster) {
            cluster.nodes.push_back({.name = std::to_string(cluster.nodes.size())});
          });
          EXPECT_GE(read_cluster(path).nodes.size(), edits);
        }
      });
    }
  }
  EXPECT_EQ(read_cluster(path).nodes.size(), 40U);
}

}  // namespace
}  // namespace keywheel
