lacuna_test(pipeline lacuna_pipeline)
