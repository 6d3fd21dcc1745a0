"""Choosing a server, and all that can go wrong in talking to it."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    # Settings that name no usable server.
    "name_the_model": "Name the model to use at {profile}, with --model, in the profile, or as /model {profile} NAME.",
    "profile_misspelt": "There is no profile named '{profile}'. Did you mean {meant}?",
    "no_such_profile": "There is no profile named '{profile}'. The profiles are: {profiles}.",
    "no_such_dialect": "The dialect of profile {profile} must be one of {dialects}.",
    "profile_needs_address": "Profile {profile} needs a base_url.",
    "azure_needs_address": (
        "Profile {profile} needs a base_url: give --base-url https://RESOURCE.openai.azure.com/openai/v1, "
        "and the deployment's name as --model."
    ),
    "bad_address": "The base URL must look like http://host:port/v1 or https://host, not '{address}'.",
    "none_listed": "No model is listed at {address}. Load one, or give --model.",
    # Keys.
    "key_advice": "Set {variable}, or type /login in the app to store a key for {host}.",
    "key_miscopied": "The key in {variable} holds a space or a character that no key has. Copy it again.",
    "no_key": "There is no API key. {advice}",
    "needs_key": "{host} needs an API key. {advice}",
    "key_refused": "{host} did not accept the API key. {advice} {origin}",
    "key_forbidden": "{host} refused the request (403). {origin}",
    "key_not_taken": "{host} did not accept the key, so nothing was changed. {origin}",
    "key_not_tested": "{host} lists no models, so the key could not be tested. `deeppilot doctor` tests it.",
    "key_from_environment": "The key came from the variable {variable} in the environment.",
    "key_from_dotenv": "The key came from {variable} in {path}, line {line}.",
    "key_from_store": "The key came from {path}, where /login stored it.",
    "key_just_entered": "The key is the one that you entered.",
    "key_hides_stored": "{origin} Remove it there to use the key that /login stored.",
    # Refusals.
    "with_servers_words": '{advice} It said: "{said}"',
    "no_balance": "The account's balance at {host} is empty. Top it up, then try again.",
    "quota_spent": "The plan's quota at {host} is used up for now. Try again when it resets.",
    "overflow": (
        "The request does not fit the model's context window. "
        "Use /compact, /rewind or /new, or a model with a larger window."
    ),
    "request_filtered": "The content filter at {host} refused the conversation. If that goes on, use /rewind or /new.",
    "no_tools": "{host} refuses tool calls for {model}. Try --protocol text.",
    "unknown_model": "{host} does not know the model {model}. Choose one with /model or --model.",
    "unknown_model_among": (
        "{host} does not know the model {model}. Choose one with /model or --model. It lists {models}."
    ),
    "redirects": "{host} redirects to {address}. Change the base URL.",
    "no_endpoint": "There is no endpoint at {address}. Check --api and the base URL: it may need /v1.",
    "refused": "{host} refused the request ({status}).",
    "rate_limited": "{host} is limiting the rate (429).",
    "failed": "{host} failed ({status}).",
    "failed_in_reply": "{host} failed during the reply.",
    "long_wait": "{host} refused the request ({status}), and asks to wait {minutes} minutes. Try again then.",
    # Lines and streams that fail.
    "unreachable": "{cause} The base URL is {address}.",
    "silent": "{host} was silent for {seconds:g} s.",
    "connection_lost": "The connection to {host} was lost.",
    "web_page": "{address} is a web page. Check the base URL: it may need /v1.",
    "unreadable": "{host} sent something that is not a model's reply.",
    "broke_off": "{host} broke off the reply ({reason}).",
    "no_finish_reason": "{host} broke off the reply (no finish reason).",
    "reply_filtered": "The content filter at {host} stopped the reply ({reason}).",
    "kept_repeating": "The model kept repeating itself, so the reply was cut and dropped.",
    "empty_reply": "{host} sent an empty reply.",
    "broken_written_call": "The model broke off a tool call that it wrote as text.",
    # What was not sent as it was given.
    "effort_not_sent": "Effort {effort} cannot be set for {model} at this server, so none is sent.",
    "effort_only_on": "{model} has no effort {effort} at this server, so its thinking is simply on.",
    "effort_replaced": "{model} has no effort {effort} at this server, so {level} is used.",
    "no_thinking_with_tools": (
        "Over Chat Completions, {model} takes tools only with its thinking off, so the effort is off. "
        "Use --api responses to have it think."
    ),
    "image_unusable": "The image {name} is damaged, far too large or of an unknown kind, so it was not sent.",
    "set_aside": (
        "{cause} The request passed without {items}, so that is set aside. The model is told, and the log keeps it."
    ),
    "item_image": "the image {name}",
    "item_file": "the file {name}",
    "item_result": "the result of {tool} in step {step}",
    "item_reply": "the reply of step {step}",
    "item_message": 'your message "{start}"',
    "item_note": "a note to the model",
    "more_items": ("{count} more item", "{count} more items"),
    # Local models.
    "no_llama_server": (
        "A local model needs llama-server, which is not on PATH. "
        "Install llama.cpp, with `brew install llama.cpp` or `conda install -c conda-forge llama.cpp`."
    ),
    "loading": "loading {name}",
    "downloading": "downloading {bar} {percent}% of {gigabytes:.1f} GB",
    "not_loaded": "llama-server could not load {file} (exit {status}). Its last words:\n{said}",
    "no_model_file": "There is no file {model}. Give a GGUF file, or a Hugging Face repository as owner/name.",
    "not_fetched": "{model} could not be fetched from Hugging Face: {cause}",
}
