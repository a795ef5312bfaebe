"""Input past these limits is refused before it can use up the machine. The manual lists them."""

TEXT_CHARACTERS = 1_000_000
LINE_CHARACTERS = 64_000_000
NESTING = 64
COLUMNS = 20_000
# Of a sheet or of JSON records, whose empty cells take memory though they take no room in the file.
CELLS = 200_000_000
COUNTED_RATINGS = 50_000_000
# Of a JSON file that is one value, and so is parsed at once.
DOCUMENT_BYTES = 4 * 2**30
LOG_SAMPLES = 2_000_000
SAMPLE_BYTES = 200 * 2**20
UNPACKED_BYTES = 2 * 2**30
# Past this size, a file may also be at most so many times its packed size.
FREELY_UNPACKED_BYTES = 100 * 2**20
PACKING_RATIO = 250
