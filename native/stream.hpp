// A device's work in order: batches it, places barriers, submits and waits.
//
// Python's interpreter lock guards all of this. Only wait() lets go of it, and only at points
// where the stream is whole, so other threads and Ctrl-C are safe there.
#pragma once

#include <deque>
#include <functional>

#include "batch.hpp"
#include "hazards.hpp"

namespace vkops {

struct Program {
    std::vector<std::shared_ptr<const Dispatch>> dispatches;
    uint64_t work = 0;       // of them all
    uint64_t most_work = 0;  // of one submission, lest the driver take the device for hung

    // One after another. Each comes with the slots that its own become.
    static Program joined(
        const std::vector<std::pair<const Program*, std::vector<uint32_t>>>& parts);
};

class Stream {
  public:
    // Runs `block` with the interpreter unlocked, and may then throw for a signal.
    using Unlocked = void (*)(const std::function<void()>& block);

    Stream(std::shared_ptr<Context> context, Unlocked unlocked);
    ~Stream();

    // These record into the open batch. copy() returns the ticket that wait() takes.
    void run(const Program& program, const std::vector<Region>& regions);
    uint64_t copy(const Region& source, const Region& target, bool to_host);
    std::shared_ptr<OpTimestamp> timestamp();

    // Submits the program as a sequence of its own, recorded anew only if its regions moved.
    // One that is too long for a submission is run instead.
    void replay(std::shared_ptr<const Program> program, const std::vector<Region>& regions);
    void forget_replays() { replays_.clear(); }

    // Whether no work that is queued or running touches the region's block.
    bool is_idle(const Region& region);
    // Waits for all work, and copies mapped memory out. False if more work has come to it since.
    bool read(const Region& source, void* target);

    void refuse_if_unusable() const;
    void flush();
    void wait(uint64_t ticket);
    void synchronize();

    std::function<void()> reclaim;  // frees what memory it can, and may wait to do so
    bool omit_barriers = false;     // for the test that proves the validation layer would notice
    uint64_t submissions = 0, barriers = 0, dispatches = 0, replays_reused = 0;

  private:
    struct Replay {
        std::shared_ptr<const Program> program;
        std::vector<Region> regions;
        std::shared_ptr<Batch> batch;
    };

    void with_room(const auto& calls);
    void fatal_on_failure(const auto& calls);
    std::shared_ptr<Batch> idle_batch();
    Batch& open_batch();
    void record(Batch& batch, const std::shared_ptr<const Dispatch>& dispatch,
                const std::vector<Region>& regions);
    std::shared_ptr<Batch> recorded(std::shared_ptr<const Program> program,
                                    const std::vector<Region>& regions);
    void note_use(const Region& region) const { region.block->last_use = submissions + 1; }
    void barrier(Batch& batch);
    void submit(std::shared_ptr<Batch> batch);
    void submit_open();
    void catch_up();
    void pace(uint64_t bytes);
    void retire_finished();

    std::shared_ptr<Context> context_;
    Unlocked unlocked_;
    Hazards hazards_;
    std::shared_ptr<Batch> open_;
    uint64_t open_bytes_ = 0, open_work_ = 0;
    std::deque<std::shared_ptr<Batch>> running_;
    std::vector<std::shared_ptr<Batch>> batches_;  // all but those that replays keep
    std::deque<Replay> replays_;                   // the most recently used last
    std::string failure_;
};

}  // namespace vkops
