lacuna_test(core lacuna_core)
