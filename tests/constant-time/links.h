#ifndef CONSTANT_TIME_LINKS_H
#define CONSTANT_TIME_LINKS_H

/* Hides from the library the CPU features that would make it choose a better kernel than `name`. */
void limit_cpu_to(const char *name);

#endif
