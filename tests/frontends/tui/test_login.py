import tomllib

KEY = "sk-ant-right-0123456789"


async def test_a_provider_is_picked_its_key_tested_and_its_models_offered(
    app, standin, workspace, configure, monkeypatch
):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    configure(f'[profiles.anthropic]\ndialect = "anthropic"\nbase_url = "{standin.url}"\n')
    standin.key = KEY
    standin.pages["/v1/models"] = {"data": [{"id": "claude-haiku-5-5"}, {"id": "claude-opus-5-5"}]}
    standin.script("Hello from Claude.")
    async with app() as screen:
        await screen.send("/login")
        await screen.answer("or pick another way", "5", "enter")
        await screen.wait_for("Get a key at https://console.anthropic.com")
        await screen.answer("Paste your API key", *"sk-wrong-key", "enter")
        await screen.wait_for("did not accept the key")
        assert not (workspace.home.config / "keys.json").exists()
        await screen.answer("or pick another way", "5", "enter")
        await screen.wait_for("Get a key at https://console.anthropic.com")
        await screen.answer("Paste your API key", *KEY, "enter")
        await screen.answer("Which model?", *"opus", "enter")
        await screen.wait_for("It is saved")
        await screen.ask("go", until="Hello from Claude.")
        assert KEY not in screen.text
    assert (standin.paths, standin.headers[0]["x-api-key"]) == (["/v1/messages"], KEY)
    saved = tomllib.loads((workspace.home.config / "config.toml").read_text())
    assert (saved["profile"], saved["model"]) == ("anthropic", "claude-opus-5-5")


async def test_with_no_local_server_it_says_what_to_install_and_what_size(app, standin, configure):
    configure(
        "[local_servers]\n" + "".join(f'{name} = "{standin.url}"\n' for name in ("ollama", "lmstudio", "llamacpp"))
    )
    async with app() as screen:
        await screen.send("/login")
        await screen.answer("or pick another way", "2", "enter")
        await screen.answer("or pick another way", "escape")
        await screen.wait_for(lambda: "ollama.com" in screen.text and "billion" in screen.text)
