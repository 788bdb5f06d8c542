from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.transform import PassContext

# Every pass in these tests, those of each compilation included, runs between two checks.
PassContext.current().override_instruments([WellFormedInstrument()])
