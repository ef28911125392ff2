# These run the real program, as a user would.
lacuna_test(cli Boost::json lacuna_pipeline)
add_dependencies(cli_test lacuna)
target_compile_definitions(cli_test PRIVATE LACUNA_PROGRAM="$<TARGET_FILE:lacuna>"
                                            LACUNA_SANITIZE="${LACUNA_SANITIZE}")
