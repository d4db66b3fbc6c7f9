// The reviews that this analyst holds: the one on screen, and the next few, already loaded.

const AHEAD = 3;
const LEASE_SECONDS = 300;
const MAX_UNDO = 50;
// A little before the gateway's, whose lease began while the request was under way.
const leaseEnd = () => Date.now() + (LEASE_SECONDS - 5) * 1_000;

/** Emits "change". A card has a `review`, its `evidence` once loaded, and when its lease `ends`. */
export class Deck extends EventTarget {
  cards = [];
  done = [];
  outOfBudget = false;
  trouble = null;
  #filling = null;

  constructor(scope, blind) {
    super();
    Object.assign(this, { scope, blind });
    const { signal } = scope;
    for (const event of ["pagehide", "leaving"])
      addEventListener(event, () => this.#release(), { signal });
    signal.addEventListener("abort", () => this.#release());
  }

  get current() {
    return this.cards[0];
  }

  /** Puts one review on top, whatever its place in the queue. */
  async open(id) {
    this.cards.unshift(this.#card(await this.#hold(id)));
  }

  /** Leases more, once the gateway has the answers so far: it would hand those out again. */
  fill() {
    this.#filling ??= this.#fill().finally(() => (this.#filling = null));
    return this.#filling;
  }

  label(name, note, group) {
    // The group may have been listed before the last few answers reached the gateway.
    const answered = new Set(this.done.flatMap(({ reviews }) => reviews));
    const ids = group.filter((id) => id === this.current.review.id || !answered.has(id));
    const labels = ids.map((review) => ({ review, label: name, note }));
    const what = `“${name}” for ${ids.length > 1 ? `${ids.length} reviews` : `review ${ids[0]}`}`;
    this.#answer({ path: "/labels", body: { labels }, what, reviews: ids });
    return what;
  }

  skip() {
    const { id } = this.current.review;
    this.#answer({ path: `/reviews/${id}/skip`, what: `the skip of review ${id}`, reviews: [id] });
  }

  /** Takes back the last answer, and shows its flow again. Returns what it was. */
  undo() {
    const { card, what, reviews } = this.done.at(-1);
    this.#post({ path: "/undo", body: { reviews }, what: `the undoing of ${what}`, reviews });
    this.done.pop();
    card.ends = leaseEnd();
    this.cards = [card, ...this.cards.filter((other) => other.review.id !== card.review.id)];
    this.#load(card);
    this.#changed();
    // Without the lease a colleague may see the flow too, which loses nothing.
    this.scope.outbox
      .send()
      .then(() => this.current === card && this.#hold(card.review.id))
      .catch(() => {});
    return what;
  }

  setBlind(blind) {
    this.blind = blind;
    for (const card of this.cards) this.#load(card);
    this.#changed();
  }

  #answer(request) {
    this.#post(request);
    this.done = [...this.done.slice(1 - MAX_UNDO), { card: this.current, ...request }];
    // A colleague may by now have a flow whose lease ran out. Offline, it is still worth answering.
    const held = (card) => card.ends > Date.now() || this.scope.outbox.trouble;
    this.cards = this.cards.filter(
      (card) => !request.reviews.includes(card.review.id) && held(card),
    );
    for (const card of this.cards) {
      if (card.evidence?.group.reviews.some((id) => request.reviews.includes(id))) {
        card.stale = true;
        this.scope.outbox.send().then(() => this.#load(card));
      }
    }
    this.#changed();
    this.fill();
  }

  #post(request) {
    this.scope.outbox.add({ ...request, path: this.scope.base + request.path });
  }

  async #fill() {
    const { scope } = this;
    try {
      while (this.cards.length <= AHEAD && !scope.signal.aborted) {
        await scope.outbox.send();
        if (scope.outbox.trouble) throw new Error(scope.outbox.trouble);
        const [count, answered] = [AHEAD + 1 - this.cards.length, this.done.at(-1)];
        const leased = await scope.call("POST", "/leases", { count, seconds: LEASE_SECONDS });
        [this.outOfBudget, this.trouble] = [leased.out_of_budget, null];
        const since =
          answered === this.done.at(-1) ? [] : this.done.slice(this.done.indexOf(answered) + 1);
        for (const review of leased.items) {
          const known = this.cards.find((card) => card.review.id === review.id);
          if (known) known.ends = leaseEnd();
          else if (!since.some(({ reviews }) => reviews.includes(review.id)))
            this.cards.push(this.#card(review));
        }
        if (leased.items.length < count) break;
        this.#changed();
      }
    } catch (error) {
      this.trouble = error.message;
    }
    if (scope.signal.aborted) this.#release();
    this.#changed();
  }

  #hold(id) {
    return this.scope.call("PUT", `/reviews/${encodeURIComponent(id)}/lease`, {
      seconds: LEASE_SECONDS,
    });
  }

  #card(review) {
    const card = { review, ends: leaseEnd() };
    this.#load(card);
    return card;
  }

  async #load(card) {
    const request = (card.request = this.scope.get(`/reviews/${card.review.id}/evidence`, {
      blind: this.blind,
    }));
    const outcome = await request.then(
      (evidence) => ({ evidence, failure: null, stale: false }),
      (error) => ({ failure: error.message }),
    );
    if (request !== card.request) return;
    Object.assign(card, outcome);
    this.#changed();
  }

  #release() {
    // A lease that is not given back runs out by itself.
    for (const { review } of this.cards.splice(0)) {
      this.scope
        .call("DELETE", `/reviews/${review.id}/lease`, null, { keepalive: true })
        .catch(() => {});
    }
  }

  #changed() {
    if (!this.scope.signal.aborted) this.dispatchEvent(new Event("change"));
  }
}
