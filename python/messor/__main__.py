from messor.cli import start

start()
