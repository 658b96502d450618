pytest_plugins = [
    "comm_ops.pytest_plugin.plugin",
    "support.missing_packages",
    "support.earlier_passes",
]


def pytest_collection_modifyitems(config, items):
    # The plugin does this for its own nodes. Here the rule holds for every soak.
    config.pluginmanager.get_plugin(pytest_plugins[0]).hold_back_soaks(config, items)
