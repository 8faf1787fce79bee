/** Runs a model's Python. It has no permission to read the libraries that other workers speak the protocol with. */
import { type PythonJob, startInterpreter } from '../environments/code-review/interpreter'

const interpreter = startInterpreter(process.argv[2]!)
process.on('message', (job: PythonJob) => void interpreter.then((run) => process.send!(run(job))))
process.on('disconnect', () => process.exit())
