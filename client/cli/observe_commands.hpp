#pragma once
#include "client/cli/connection.hpp"

namespace dorami::cli {

inline constexpr Option no_browser_option{"no-browser", "", "Only print the link"};
inline constexpr Option relay_port_option{"port", "N", "The loopback port that leads to a coordinator elsewhere"};
inline constexpr Option trace_output_option{"output", "FILE", "Where to write, or - (default JOB.trace.json)", false,
                                            'o'};

int open_web_page(const Arguments& arguments, Console& console);
int write_trace(const Arguments& arguments, Console& console);

}  // namespace dorami::cli
