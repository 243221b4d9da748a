"""Withdraws the shipped trails from a trial's store, since they hold the answers."""

from messor.trails.local import SHIPPED
from messor.trails.trails import Trails
from messor.trails.transfer import read_export

if __name__ == "__main__":
    trails = Trails()
    for _, publication in read_export(SHIPPED):
        trails.withdraw(str(publication["trail_id"]))
