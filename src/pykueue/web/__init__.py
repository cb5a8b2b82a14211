"""The dashboard: a read-only page about one cluster, served on loopback with the caller's credentials.

`ClusterCache` keeps watched copies of the queueing objects. `views` turns them into the JSON of each page, `routes`
also asks the API server for what is not worth watching, and the modules in `static` draw it.
"""
