lacuna_test(alerts lacuna_alerts)
