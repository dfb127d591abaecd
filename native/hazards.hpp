// The ranges touched since the last barrier, which tell whether new work needs another.
#pragma once

#include "resources.hpp"

namespace vkops {

class Hazards {
  public:
    bool conflicts(const Region& region, bool write) const {
        auto overlaps = [&](const Range& range) {
            return range.block == region.block.get() &&
                   range.begin < region.offset + region.bytes && region.offset < range.end;
        };
        return unknown_ || reads_.size() + writes_.size() > kMostRanges ||
               std::ranges::any_of(writes_, overlaps) ||
               (write && std::ranges::any_of(reads_, overlaps));
    }

    void add(const Region& region, bool write) {
        Range range{region.block.get(), region.offset, region.offset + region.bytes};
        (write ? writes_ : reads_).push_back(range);
    }

    void clear() { reads_.clear(), writes_.clear(), unknown_ = false; }
    void assume_all() { unknown_ = true; }

  private:
    static constexpr size_t kMostRanges = 256;  // past this, a barrier is cheaper than the search

    struct Range {
        const Block* block;
        uint64_t begin, end;
    };

    std::vector<Range> reads_, writes_;
    bool unknown_ = false;
};

}  // namespace vkops
