#include "stream.hpp"

#include <algorithm>
#include <chrono>

namespace vkops {
namespace {

constexpr size_t kBatchOperations = 128;
constexpr uint64_t kBatchBytes = 64 << 20;  // heavy work starts at once, not behind 127 more ops
constexpr size_t kMostRunning = 4;
constexpr size_t kMostReplays = 32;
constexpr uint64_t kWaitSliceNanoseconds = 20'000'000;  // how soon Ctrl-C is noticed
constexpr std::chrono::microseconds kSpin(100);         // waking from a blocked wait costs 30 us

}  // namespace

Program Program::joined(
    const std::vector<std::pair<const Program*, std::vector<uint32_t>>>& parts) {
    Program whole;
    for (const auto& [part, slots] : parts) {
        for (const auto& dispatch : part->dispatches) {
            auto moved = std::make_shared<Dispatch>(*dispatch);
            for (auto& [slot, offset, bytes, write] : moved->bindings) slot = slots.at(slot);
            whole.dispatches.push_back(moved);
        }
        whole.work += part->work, whole.most_work = part->most_work;
    }
    return whole;
}

Stream::Stream(std::shared_ptr<Context> context, Unlocked unlocked)
    : context_(context), unlocked_(unlocked) {}

Stream::~Stream() { VULKAN_HPP_DEFAULT_DISPATCHER.vkDeviceWaitIdle(*context_->device); }

void Stream::refuse_if_unusable() const {
    refuse_if_forked();
    if (failure_.empty()) return;
    throw Error("DeviceLostError",
                "the device failed (" + failure_ +
                    ") and its tensors are gone; restart the process to use it again");
}

// A program may write over its inputs, so `calls` must leave nothing to be run if it throws: it
// records one operation last, or fills a batch of its own.
void Stream::with_room(const auto& calls) {
    try {
        return calls();
    } catch (const vk::SystemError& error) {
        if (!is_out_of_memory(error) || !reclaim) throw;
    }
    reclaim();
    calls();
}

// Once recorded work is dropped, tensors hold stale bytes that must never be read.
void Stream::fatal_on_failure(const auto& calls) {
    try {
        calls();
    } catch (const vk::SystemError& error) {
        if (failure_.empty()) failure_ = error.what();
    }
    refuse_if_unusable();
}

void Stream::run(const Program& program, const std::vector<Region>& regions) {
    catch_up();
    for (const auto& dispatch : program.dispatches) {
        // Other threads may add work while flush() waits.
        while (open_work_ && open_work_ + dispatch->work > program.most_work) flush();
        with_room([&] { record(open_batch(), dispatch, regions); });
        open_work_ += dispatch->work, dispatches++;
        uint64_t bound = 0;
        for (auto [slot, offset, bytes, write] : dispatch->bindings) bound += bytes;
        open_bytes_ += std::min(bound, dispatch->work);  // it may touch little of what it binds
    }
    pace(0);
}

uint64_t Stream::copy(const Region& source, const Region& target, bool to_host) {
    catch_up();
    with_room([&] {
        Batch& batch = open_batch();
        if (hazards_.conflicts(source, false) || hazards_.conflicts(target, true)) barrier(batch);
        hazards_.add(source, false), hazards_.add(target, true);
        note_use(source), note_use(target);
        batch.record(std::make_shared<OpCopy>(source, target));
        if (to_host) batch.record(std::make_shared<OpBarrier>(true));
    });
    const uint64_t ticket = submissions + 1;
    pace(source.bytes);
    return ticket;
}

std::shared_ptr<OpTimestamp> Stream::timestamp() {
    std::shared_ptr<OpTimestamp> operation;
    with_room([&] {
        Batch& batch = open_batch();
        operation = make_resource<OpTimestamp>(context_);
        barrier(batch);
        batch.record(operation);
    });
    return operation;
}

void Stream::replay(std::shared_ptr<const Program> program, const std::vector<Region>& regions) {
    const bool one_submission = !program->dispatches.empty() && program->work <= program->most_work;
    if (!one_submission) return run(*program, regions);
    catch_up();
    with_room([&] {
        refuse_if_unusable();
        submit_open();
        retire_finished();
        // It cannot know what precedes it, nor later work what it touched: barriers on both sides.
        hazards_.assume_all();
        std::shared_ptr<void> after(nullptr, [&](void*) { hazards_.assume_all(); });
        replays_.push_back({program, regions, recorded(program, regions)});
        for (const Region& region : regions) note_use(region);
        submit(replays_.back().batch);
        dispatches += program->dispatches.size();
    });
}

// An idle batch that holds this very call, taken from the replays or else recorded now.
std::shared_ptr<Batch> Stream::recorded(std::shared_ptr<const Program> program,
                                        const std::vector<Region>& regions) {
    auto found = std::ranges::find_if(replays_, [&](const Replay& kept) {
        return kept.program == program && kept.batch->is_idle() && kept.regions == regions;
    });
    std::shared_ptr<Batch> batch;
    if (found != replays_.end()) {
        batch = found->batch;
        replays_.erase(found);
        replays_reused++;
        return batch;
    }
    if (replays_.size() == kMostReplays) {
        if (replays_.front().batch->is_idle()) batch = replays_.front().batch;
        replays_.pop_front();
    }
    if (!batch) batch = std::make_shared<Batch>(context_);
    batch->clear();
    for (const auto& dispatch : program->dispatches) record(*batch, dispatch, regions);
    return batch;
}

bool Stream::is_idle(const Region& region) {
    refuse_if_unusable();
    const uint64_t last = region.block->last_use;
    auto is_running = [&] { return !running_.empty() && running_.front()->ticket <= last; };
    if (last <= submissions && is_running()) retire_finished();
    return last <= submissions && !is_running();
}

bool Stream::read(const Region& source, void* target) {
    synchronize();
    if (!is_idle(source)) return false;
    memcpy(target, source.block->mapped + source.offset, source.bytes);
    return true;
}

void Stream::flush() {
    refuse_if_unusable();
    submit_open();
    catch_up();
}

// Work waits for room before it is recorded, and not after, so Ctrl-C then means that none was.
void Stream::catch_up() {
    refuse_if_unusable();
    while (running_.size() > kMostRunning) wait(running_.front()->ticket);
}

void Stream::synchronize() {
    refuse_if_unusable();
    submit_open();
    wait(submissions);
}

void Stream::wait(uint64_t ticket) {
    refuse_if_unusable();
    if (ticket > submissions) submit_open();
    // A software driver needs the very core that spinning would take.
    const bool spin = context_->adapter.kind != "Cpu";
    const auto spin_until = std::chrono::steady_clock::now() + kSpin * spin;
    while (!running_.empty() && running_.front()->ticket <= ticket) {
        std::shared_ptr<Batch> oldest = running_.front();
        oldest->waiters++;
        std::shared_ptr<void> leave(nullptr, [&](void*) { oldest->waiters--; });
        fatal_on_failure([&] {
            unlocked_([&] {
                while (std::chrono::steady_clock::now() < spin_until && !oldest->wait(0)) continue;
                oldest->wait(kWaitSliceNanoseconds);
            });
        });
        retire_finished();
    }
}

Batch& Stream::open_batch() {
    refuse_if_unusable();
    if (!open_) open_ = idle_batch();
    return *open_;
}

std::shared_ptr<Batch> Stream::idle_batch() {
    retire_finished();
    auto idle = std::ranges::find_if(batches_, &Batch::is_idle);
    return idle != batches_.end() ? *idle
                                  : batches_.emplace_back(std::make_shared<Batch>(context_));
}

void Stream::record(Batch& batch, const std::shared_ptr<const Dispatch>& dispatch,
                    const std::vector<Region>& regions) {
    auto operation = std::make_shared<OpDispatch>();
    operation->dispatch = dispatch;
    operation->set = batch.take_set(dispatch->bindings.size());
    bool conflict = false;
    for (size_t i = 0; auto [slot, offset, bytes, write] : dispatch->bindings) {
        const Region& region = operation->regions[i++] = regions.at(slot).part(offset, bytes);
        conflict = conflict || hazards_.conflicts(region, write);
    }
    if (conflict) barrier(batch);
    for (size_t i = 0; auto [slot, offset, bytes, write] : dispatch->bindings) {
        Region& region = operation->regions[i];
        hazards_.add(region, write), note_use(region);
        batch.reports |= write && region.block->staging;
        if (dispatch->addressed >> i++ & 1) {
            operation->addressed.push_back(std::exchange(region, region.with_address()));
        }
    }
    batch.record(operation);
}

void Stream::barrier(Batch& batch) {
    static const auto operation = std::make_shared<OpBarrier>(false);
    if (!omit_barriers) batch.record(operation);
    hazards_.clear();
    barriers++;
}

void Stream::pace(uint64_t bytes) {
    open_bytes_ += bytes;
    if (open_ && (open_->size() >= kBatchOperations || open_bytes_ >= kBatchBytes)) submit_open();
}

void Stream::submit_open() {
    // An empty sequence still holds the commands from before it was cleared.
    if (!open_ || open_->size() == 0) return;
    open_bytes_ = open_work_ = 0;
    submit(std::exchange(open_, nullptr));
}

void Stream::submit(std::shared_ptr<Batch> batch) {
    batch->ticket = ++submissions;
    running_.push_back(batch);
    fatal_on_failure([&] { batch->submit(); });
}

void Stream::retire_finished() {
    fatal_on_failure([&] {
        while (!running_.empty() && running_.front()->wait(0)) {
            std::shared_ptr<Batch> batch = running_.front();
            running_.pop_front();
            batch->finish();
            if (std::ranges::count(batches_, batch)) batch->clear();
        }
    });
}

}  // namespace vkops
