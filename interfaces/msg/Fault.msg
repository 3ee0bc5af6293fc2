# An empty code means no fault.
string code
string message
