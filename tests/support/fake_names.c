/* For LD_PRELOAD. A name leads to the numeric address in the file of that name, in the current
   folder; with no such file, its lookup never ends. No name server is ever asked. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

typedef int Lookup(const char*, const char*, const struct addrinfo*, struct addrinfo**);

int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  (void)service;
  (void)hints;
  FILE* file = fopen(name, "r");
  while (file == NULL) pause();
  char host[64];
  char port[8];
  const int fields = fscanf(file, "%63[^:]:%7s", host, port);
  fclose(file);
  if (fields != 2) return EAI_NONAME;
  const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
  return ((Lookup*)dlsym(RTLD_NEXT, "getaddrinfo"))(host, port, &numeric, found);
}
