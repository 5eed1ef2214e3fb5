#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

// Whole-file reads and writes. A write goes to a temporary file beside its target, which is synced
// and then moved into place, so a reader needs no lock and a crash leaves the old contents or the
// new. Writers follow symbolic links and wait for each other. All throw Error, naming the path.
namespace keywheel::detail {

/// Reads a file or a pipe to its end. More than `max_bytes` is ErrorCode::limit.
[[nodiscard]] std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Fails with ErrorCode::conflict if the file exists.
void create_file(const std::filesystem::path& path, std::string_view contents);

/// The same, with the mode and, where permitted, the owner and group of `model`.
void create_file_like(const std::filesystem::path& path, std::string_view contents,
                      const std::filesystem::path& model);

/// Creates the file, or replaces it and keeps its mode and, where permitted, its owner and group.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Replaces the contents with `edit(contents)`, keeping other writers out from read to write.
/// The file is left alone if `edit` throws or changes nothing. `edit` must not write the file.
void edit_file(const std::filesystem::path& path, std::size_t max_bytes,
               const std::function<std::string(std::string_view)>& edit);

}  // namespace keywheel::detail
