# What `cmake --install` lays down. scripts/package builds on it.
set(data ${CMAKE_INSTALL_DATADIR}/lacuna)

install(TARGETS lacuna)
install(FILES deploy/lacuna.toml DESTINATION ${data})
install(DIRECTORY deploy/grafana DESTINATION ${data})
install(FILES deploy/prometheus/rules.yml DESTINATION ${data}/prometheus)
install(PROGRAMS deploy/hooks/black_hole.py DESTINATION ${data}/hooks)
install(FILES deploy/systemd/lacuna.service DESTINATION lib/systemd/system)
install(FILES deploy/systemd/lacuna.sysusers DESTINATION lib/sysusers.d RENAME lacuna.conf)
install(FILES deploy/lacuna.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES deploy/lacuna.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME lacuna)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
