// Feeds: data that is loaded, and kept fresh for as long as the page draws it.

import { Problem, lastCommandAt } from "./api.js";
import { afterTyping, redraw } from "./redraw.js";
import { MINUTE, SECOND, now } from "./times.js";

const SHORTEST_WAIT = 4 * SECOND;
const LONGEST_WAIT = 2 * MINUTE;
// A slow query is asked less often, so that open dashboards cannot keep ClickHouse busy.
const WAIT_PER_LOAD_TIME = 10;

/**
 * The view's feed of this name. Call it at each drawing. `load` gives the data, which is as old as
 * its `as_of` or, if it has none, as the request. The options are:
 *
 * - `inputs`: what `load` depends on. The feed loads again when they change.
 * - `typed`: the inputs change with each key, so loading waits for a pause.
 * - `minor`: a detail that is loaded once a minute, and does not count towards the page's age.
 */
export function live(view, name, load, { inputs = null, typed = false, minor = false } = {}) {
  if (!view.feeds.has(name)) view.feeds.set(name, new Feed(view, minor));
  const feed = view.feeds.get(name);
  feed.use(load, JSON.stringify(inputs), typed);
  return feed;
}

/** Gives what `draw` gives, and ends the view's feeds that it no longer uses. */
export function withFeeds(view, draw) {
  for (const feed of view.feeds.values()) feed.isUsed = false;
  const content = draw();
  for (const [name, feed] of view.feeds) if (!feed.isUsed) view.feeds.delete(name);
  return content;
}

class Feed {
  /** Undefined until it is loaded. It stays through a passing problem, and while new inputs load. */
  data;
  /** The inputs that `data` and `problem` are for, as JSON. */
  answeredInputs;
  /** Why the latest load failed, if it did. */
  problem = null;
  /** The time up to which `data` is complete. */
  asOf;
  /** While a load is under way, a promise of its end. */
  loading = null;
  /** How many of its items a list holds back, since the pointer is on it. */
  heldRows = 0;
  #view;
  #load;
  #inputs;
  #turn = 0;
  #askedAt = Infinity;
  #dueAt = Infinity;

  constructor(view, isMinor) {
    this.#view = view;
    this.isMinor = isMinor;
    this.createdAt = performance.now();
  }

  /** Whether `data` and `problem` are for the present inputs. */
  get isAnswered() {
    return this.answeredInputs === this.#inputs;
  }

  use(load, inputs, typed) {
    const before = this.#inputs;
    this.isUsed = true;
    this.#load = load;
    this.#inputs = inputs;
    if (inputs === before) {
      const isDue = performance.now() >= this.#dueAt || lastCommandAt() > this.#askedAt;
      if (isDue && !this.loading) this.reload();
    } else if (typed && before) afterTyping(this, () => this.reload());
    else this.reload();
  }

  /** The answer to any earlier load is then ignored. */
  reload() {
    const [turn, inputs] = [++this.#turn, this.#inputs];
    const followsCommand = lastCommandAt() > this.#askedAt;
    this.#askedAt = performance.now();
    const settle = (take) => (outcome) => {
      if (turn !== this.#turn) return;
      take(outcome);
      // After a command, the time went into waiting for history and not into the query.
      const took = followsCommand || this.problem ? 0 : performance.now() - this.#askedAt;
      const least = this.isMinor && !this.problem?.isPassing ? MINUTE : SHORTEST_WAIT;
      const wait = Math.max(least, WAIT_PER_LOAD_TIME * took);
      this.#dueAt = performance.now() + Math.min(wait, LONGEST_WAIT);
      this.answeredInputs = inputs;
      this.loading = null;
      return redraw();
    };
    this.loading = this.#load().then(
      settle((data) => this.#takeData(data)),
      settle((problem) => this.#takeProblem(problem, inputs)),
    );
  }

  #takeData(data) {
    const took = performance.now() - this.#askedAt;
    this.data = data;
    this.asOf = data?.as_of ? Date.parse(data.as_of) : now() - took;
    this.problem = null;
  }

  #takeProblem(problem, inputs) {
    if (!(problem instanceof Problem)) console.error(problem);
    const needsToken = problem.status === 401;
    if (inputs !== this.answeredInputs || !(problem.isPassing || needsToken)) this.data = undefined;
    this.problem = problem;
    // A token that expires during a visit does not take away the page that is being used.
    const hasData = [...this.#view.feeds.values()].some((feed) => feed.data !== undefined);
    if (needsToken && !hasData) this.#view.refusal = problem;
  }
}
