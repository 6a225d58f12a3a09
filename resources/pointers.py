"""Assets pass pointers to immutable files, never rows."""

import dagster as dg

from cogspan.pipeline.stages import lineage_of
from cogspan.resources.warehouse import WarehouseResource
from cogspan.store.pointers import Pointer, load_pointers, save_pointer


class PointerIOManager(dg.ConfigurableIOManager):
    """Keeps each asset's latest pointer per cohort. An input is those of an asset and of all that it rests on."""

    warehouse: WarehouseResource

    def handle_output(self, context: dg.OutputContext, obj: dict[str, Pointer]) -> None:
        for pointer in obj.values():
            save_pointer(self.warehouse.results, pointer)

    def load_input(self, context: dg.InputContext) -> dict[str, Pointer]:
        return {
            address: pointer
            for stage in lineage_of(context.asset_key.path[-1])
            for address, pointer in load_pointers(self.warehouse.results, stage).items()
        }
