lacuna_library(pipeline)
target_link_libraries(lacuna_pipeline PUBLIC lacuna_core lacuna_ingest lacuna_completion lacuna_alerts
                                             Boost::json spdlog::spdlog)
