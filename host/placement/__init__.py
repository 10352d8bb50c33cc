"""A model of kube-scheduler's default profile: where would a new pod like this one land?

Each question is answered for all nodes at once, on arrays with one entry for each node.
"""
