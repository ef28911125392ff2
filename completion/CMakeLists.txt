lacuna_library(completion)
target_compile_options(lacuna_completion PRIVATE -fno-math-errno)
target_link_libraries(lacuna_completion PUBLIC lacuna_core lacuna_kernels PRIVATE Threads::Threads)
