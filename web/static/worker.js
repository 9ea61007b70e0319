// Does a run's work on the device, so that compiling, judging or a hang cannot freeze the page.
// The first message is the compiled module, and each later one is a task.
import init, { Bench } from "./wavelin.js";

const tell = (kind, text) => postMessage({ kind, text });
// These two are called from src/worker.rs.
self.say = (line) => tell("line", line);
self.fail = (why) => tell("crashed", why);

let bench;
onmessage = async ({ data }) => {
  if (bench === undefined) {
    bench = init({ module_or_path: data }).then(() => Bench.open());
    bench.catch((error) => tell("unopened", error.message));
  } else {
    (await bench).answer(data).then(self.say, (error) => tell("lost", error.message));
  }
};
