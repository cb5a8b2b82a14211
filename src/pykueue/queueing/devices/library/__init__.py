"""The functions that Kubernetes adds to CEL, and those of CEL's own that need a bound here.

The runtime takes no types of ours, so quantities, versions, addresses, URLs and formats travel as bytes in a canonical
form, which makes `==` right. A function given the wrong kind of value raises `ValueError`, which becomes a CEL error.
"""

from pykueue.queueing.devices.library import formats, lists, network, quantities, strings

FUNCTIONS = (*quantities.FUNCTIONS, *lists.FUNCTIONS, *strings.FUNCTIONS, *network.FUNCTIONS, *formats.FUNCTIONS)
