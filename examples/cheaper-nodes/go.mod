module cheaper-nodes

go 1.24
