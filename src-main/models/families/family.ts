import type { Gguf } from '../../formats/gguf'
import type { Plan } from '../convert/plan'
import type { ModelSpec } from '../model-spec'

/** Everything that is particular to one GGUF architecture. Hosts import families, so none may load native code. */
export interface Family {
  /** The value of `general.architecture` in its GGUF files. */
  architecture: string
  /** The names that users know its models by, for messages. Several families may share one, such as "Qwen". */
  brands: readonly [string, ...string[]]
  /** Reads a file's hyperparameters, and returns the tensors that it must hold and the forward pass over them. */
  readSpec(gguf: Gguf): ModelSpec
  /** What to tell someone who exports an adapter, given its tensors' names, if PEFT may compute something else. */
  peftWarning?(tensors: string[]): string
  /** The Hugging Face model types that convert to this architecture. */
  huggingFace: readonly [HuggingFaceType, ...HuggingFaceType[]]
}

export interface Wrapper {
  modelType: string
  className: string
  /** The attribute of its `model` that holds the text part, if that is not `language_model`. */
  textModule?: string
  /** Set where older configs have no `text_config`, and hold its fields at the top. */
  mayBeFlat?: boolean
  /** The `version` in config.json that has this text part, where that is all that tells it. */
  version?: number
}

export interface HuggingFaceType {
  /** The value of `model_type` in config.json. */
  modelType: string
  /** The class in transformers whose checkpoints the plan fits. */
  className: string
  /** Other values of `architectures` in config.json that name the same model, as older checkpoints spell it. */
  otherClassNames?: readonly string[]
  /** The multimodal models whose `text_config` may be of this type. Their text part is converted, by the same plan. */
  wrappers?: readonly Wrapper[]
  /** Set where a GGUF file that says nothing is taken for a text-only model, so that a conversion need not say so. */
  usuallyAlone?: boolean
  /** Set where checkpoints still ship the Python code that transformers has since built in, so `auto_map` is idle. */
  builtIn?: boolean
  /** The `quant_method` of a `quantization_config` whose tensors the plan can read. Any other is refused. */
  quantMethod?: string
  /**
   * Maps the fields of config.json to GGUF metadata and tensor names. It throws for what GGUF cannot express. In a
   * multimodal model, `fields` is the text part of `whole`.
   */
  plan(fields: object, whole?: object): Plan
}
