lacuna_test(config lacuna_config)
