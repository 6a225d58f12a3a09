"""Assets pass pointers to immutable files, never rows."""

import dagster as dg

from cogspan.resources.warehouse import WarehouseResource
from cogspan.store.pointers import Pointer, load_pointers, save_pointer


class PointerIOManager(dg.ConfigurableIOManager):
    """Keeps each asset's latest pointer per cohort. An input is all of them, by address."""

    warehouse: WarehouseResource

    def handle_output(self, context: dg.OutputContext, obj: dict[str, Pointer]) -> None:
        for pointer in obj.values():
            save_pointer(self.warehouse.results, pointer)

    def load_input(self, context: dg.InputContext) -> dict[str, Pointer]:
        return load_pointers(self.warehouse.results, context.asset_key.path[-1])
