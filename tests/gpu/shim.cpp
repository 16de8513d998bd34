// screen.cu as a library for ctypes or, with -DREPLAY, as a program for the sanitizers.
#include "shim.h"
#include "kernel.cu"

extern "C" {
const char* signature(bool draws) {
  static const std::string texts[] = {signature_of(screen), signature_of(draw)};
  return texts[draws].c_str();
}
void launch(bool draws, unsigned blocks, unsigned threads, void** arguments) {
  draws ? run(draw, blocks, threads, arguments) : run(screen, blocks, threads, arguments);
}
}

#ifdef REPLAY
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

// Arguments: blocks, threads, and a file with the bytes of each kernel argument. Prints `found`.
int main(int argc, char** argv) {
  std::istringstream types(signature(false));
  std::vector<std::vector<char>> contents(argc - 3);
  std::vector<void*> pointers(argc - 3), arguments(argc - 3);
  std::string type;
  for (int i = 0; types >> type; ++i) {
    contents[i] = std::vector<char>(std::filesystem::file_size(argv[i + 3]));
    std::ifstream(argv[i + 3], std::ios::binary).read(contents[i].data(), contents[i].size());
    pointers[i] = contents[i].data();
    arguments[i] = type[0] == '*' ? &pointers[i] : pointers[i];
  }
  launch(false, std::stoi(argv[1]), std::stoi(argv[2]), arguments.data());
  std::printf("%u", *static_cast<unsigned*>(pointers.end()[-3]));
}
#endif
