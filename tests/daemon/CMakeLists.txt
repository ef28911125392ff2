lacuna_test(daemon lacuna_daemon)
