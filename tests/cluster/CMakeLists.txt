lacuna_test(cluster lacuna_pipeline)
add_dependencies(cluster_test lacuna)
target_compile_definitions(cluster_test PRIVATE LACUNA_PROGRAM="$<TARGET_FILE:lacuna>"
                                                LACUNA_SANITIZE="${LACUNA_SANITIZE}")
