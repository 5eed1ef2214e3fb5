#pragma once

#include "move/backend.hpp"

// A key is dormant if a target holds it but does not own it yet: it would come to life with the
// change. Both scans also report the strays of targets that are not sources; those of sources are
// left to the scan that copies.
namespace keywheel::detail {

/// Throws Error at the first one. `proviso` ends the advice to use --delete-strays.
void refuse_dormant_keys(Run& run, const Change& change, Backend& backend,
                         std::string_view proviso = {});

/// Called once for each target, on the thread that scans it. Returns what is to be given its keys.
using VisitorFor = std::function<Fleet::Visit(Fleet& fleet, const std::string& target)>;

/// No batch is empty.
void visit_dormant_keys(Run& run, const Change& change, Backend& backend,
                        const VisitorFor& visitor_for);

}  // namespace keywheel::detail
