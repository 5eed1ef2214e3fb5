#pragma once

#include <keywheel/cluster.hpp>

#include "command.hpp"

namespace keywheel::cli {

inline constexpr Option scheme_option{"--scheme", "S", "How keys are placed; wheel is the default"};
inline constexpr Option option_option{
    "--option", "K=V", "An option of the scheme; K= restores its default. May be repeated", true};
inline constexpr Option replicas_option{"--replicas", "N", "Copies that the cluster keeps"};
inline constexpr Option backend_option{"--backend", "B",
                                       "What the nodes run: redis, valkey or memcached"};

/// Whether any of the four options above was given.
[[nodiscard]] bool has_cluster_arguments(const Arguments& args);

/// Applies them. A new scheme keeps those options that it has too, and is sized for the nodes.
void apply_cluster_arguments(const Arguments& args, Cluster& cluster);

}  // namespace keywheel::cli
