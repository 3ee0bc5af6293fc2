# In lockstep, a node's word that it has dealt with this time.
string node
builtin_interfaces/Time stamp
