"""Records what has been added to the surface."""

from tools.contract import reference, snapshot
from tools.contract.breaks import breaks
from tools.contract.surface import surface

now = surface()
if broken := breaks(snapshot.read(), now):
    raise SystemExit("\n".join(["These changes would break the contract, so nothing was written:", *broken]))
snapshot.FILE.write_text(snapshot.render(now), encoding="utf-8")
reference.FILE.write_text(reference.render(), encoding="utf-8")
