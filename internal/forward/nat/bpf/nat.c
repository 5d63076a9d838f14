// The tc programs that translate addresses by a table. They apply no policy: the Go package fills the table.

#include "edge.h"
#include "pod.h"
