module libsbx/sbx

go 1.19
