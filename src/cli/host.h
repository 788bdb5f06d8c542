#pragma once

#include "cli/peer.h"
#include "ir/module.h"

namespace relaxc::cli {

/// What commands can do only when they run inside Python. Whatever fails is an `Error`.
class Host {
 public:
  virtual ~Host() = default;

  virtual Peer& peer() = 0;
  /// Downloads the model that has this name on Hugging Face, and gives its path. Gives `name` if it is no such name.
  virtual std::string download(const std::string& name) = 0;
  /// Imports what `torch.export.save` wrote.
  virtual Module read_pytorch(const std::string& path) = 0;
};

}  // namespace relaxc::cli
