lacuna_test(ingest lacuna_ingest)
