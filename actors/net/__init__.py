"""The transport between machines.

session     terms, refusals and goodbyes: one party's run from start to end
transport   the protocol's end of the links
link        frames and keep-alives, to and from one peer
carrier     the bytes of a link, over as many connections as it takes
tls/        finding the peers, and proving who they are
"""
