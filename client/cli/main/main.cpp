#include "client/cli/cli.hpp"

int main(int argc, char** argv) { return dorami::cli::run_program(argc, argv); }
