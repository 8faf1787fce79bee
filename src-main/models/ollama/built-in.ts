/** Ollama has its own code for the prompts, the replies or the layers of some families, and a Modelfile has to allow for that. */

/** Ollama ignores the templates of a Gemma 4 file. Only a `SYSTEM` line reaches its prompts, and that has no escapes. */
export function forGemma4(system: string | undefined): { lines: string[]; warning: string } {
  const isWritable = system !== undefined && !/"""|"$|\r/.test(system)
  const advice = system && !isWritable ? " Send the run's system prompt too, which a Modelfile cannot hold." : ''
  return {
    lines: isWritable ? [`SYSTEM """${system}"""`] : [],
    warning: `Ollama lays out Gemma 4's prompts in its own way, and thinks by default. If the run did not think, send "think": false.${advice}`,
  }
}

/** Before it ran every model with llama.cpp, Ollama took only Qwen3-VL files that hold the picture encoder too. */
export const versionWarning = (architecture: string | undefined) =>
  architecture?.startsWith('qwen3vl') && 'Ollama before 0.30 cannot load this export of Qwen3-VL.'

/**
 * If the Go template of gpt-oss holds `<|start|>`, Ollama parses Harmony itself and never uses the Jinja template. This
 * escapes a letter of that tag, for a run whose tools only the Jinja template can write.
 */
export const withHarmonyHidden = (goTemplate: string) => goTemplate.replaceAll('<|start|>', '<|\\u0073tart|>')
