"""`pykueue get`."""

from pykueue.cli._kubectl import pass_through

get = pass_through("get", "Show queues, flavors or Workloads as stored.")
