module gentle-drain

go 1.22
