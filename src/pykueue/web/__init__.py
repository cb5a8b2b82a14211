"""The dashboard: pages about one cluster, for one person on loopback or, in `shared`, for a team.

`ClusterCache` keeps watched copies of the queueing objects, once for all viewers. A request is answered for a `Viewer`,
who has the part of that cache which their rights allow, and a client with their own credentials for all else. `views`
turns the former into JSON, `lookups` and `actions` use the latter, and the modules in `static` draw the page.
"""
