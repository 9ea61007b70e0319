// One web worker after another, for `Link` in src/run.rs. A worker that crashes or loses its device is replaced.
export class Workers {
  #module;
  #onTrouble;
  #worker;
  #news = [];
  #wake = () => {};
  isStopped = false;

  // `onTrouble` hears that a device was "lost" or stayed "unopened", and why.
  constructor(module, onTrouble) {
    this.#module = module;
    this.#onTrouble = onTrouble;
  }

  post(line) {
    if (this.isStopped) return;
    if (!this.#worker) {
      const worker = (this.#worker = new Worker("worker.js", { type: "module" }));
      const receive = (news) => worker === this.#worker && this.#receive(news);
      worker.onmessage = ({ data }) => receive(data);
      worker.onerror = (event) => {
        // Otherwise it would also count as the page's own error.
        event.preventDefault();
        // A script that could not be loaded gives no message.
        receive(event.message ? { kind: "crashed", text: event.message } : { kind: "unopened", text: "the worker did not load" });
      };
      worker.postMessage(this.#module);
    }
    this.#worker.postMessage(line);
  }

  async hear(milliseconds) {
    if (!this.isStopped && this.#news.length === 0) {
      let timer;
      await new Promise((wake) => {
        this.#wake = wake;
        timer = setTimeout(wake, milliseconds);
      });
      clearTimeout(timer);
    }
    const news = (milliseconds > 0 && this.#news.shift()) || { kind: this.isStopped ? "stop" : "nothing" };
    if (news.kind !== "line") this.end();
    return news;
  }

  stop() {
    this.isStopped = true;
    this.#wake();
  }

  // Ends the worker, which gives its device back.
  end() {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#news = [];
  }

  #receive({ kind, text }) {
    if (kind === "lost" || kind === "unopened") this.#onTrouble(kind, text);
    this.#news.push({ kind: kind === "line" ? kind : "ended", text });
    // Every later task would fail alike.
    if (kind === "unopened") this.stop();
    this.#wake();
  }
}
