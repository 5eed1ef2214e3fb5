/* Prints the owner of each key: locate RING KEY... */

#include <stdio.h>
#include <string.h>

#include <keywheel/keywheel.h>

int main(int argc, char** argv) {
  keywheel_ring* ring = NULL;
  keywheel_error* error = NULL;
  if (argc < 2) return 2;
  if (keywheel_ring_load(argv[1], &ring, &error) != KEYWHEEL_OK) {
    fprintf(stderr, "%s\n", keywheel_error_message(error));
    keywheel_error_free(error);
    return 1;
  }
  for (int i = 2; i < argc; ++i) {
    const char* name = keywheel_node_name(ring, keywheel_locate(ring, argv[i], strlen(argv[i])));
    printf("%s\t%s\n", argv[i], name != NULL ? name : "NONE");
  }
  keywheel_ring_free(ring);
  return 0;
}
