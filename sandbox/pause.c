/* Holds a pod's namespaces, as registry.k8s.io/pause does. */
#include <signal.h>
#include <unistd.h>

static void quit(int number) { _exit(0); }

int main(void) {
  signal(SIGINT, quit);
  signal(SIGTERM, quit);
  signal(SIGCHLD, SIG_IGN);
  for (;;) pause();
}
