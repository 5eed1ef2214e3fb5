#pragma once

#include <keywheel/migration.hpp>

#include "reports.hpp"

namespace keywheel::cli {

void print_summary(Output& out, const MigrationSummary& summary, ReportStyle style);
void print_survey(Output& out, const MoveSurvey& survey, ReportStyle style);

}  // namespace keywheel::cli
