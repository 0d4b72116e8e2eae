"""The batches that `tests/stored/ledger_4.sql` was recorded from. Changing them breaks its tests."""

from pathlib import Path


def lots(count=60, *, first=1, east=0, price=1, name="batch.csv"):
    def line(n):
        x, y = 500_000 + east + n**2 * 37 % 4001, 5_700_000 + n**3 * 41 % 3989
        shape = f"POLYGON(({x} {y},{x + 3} {y},{x} {y + 2 + n / 1000},{x} {y}))"
        return f'L{n},{"abc"[n % 3]},{(100 + n * 7 % 90) * price},"SRID=25832;{shape}"\n'

    Path(name).write_text("lot,zone,price,wkt\n" + "".join(map(line, range(first, first + count))))
    return name
