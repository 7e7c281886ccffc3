use skillhost_sdk::{
    Failure, http,
    testing::{HttpAnswer, HttpRequest, answer_http, http_requests},
};

fn redirect(method: &str, from: &str, status: u16, to: &str) {
    answer_http(method, from, HttpAnswer::new(status).header("Location", to));
}

/// The request that was sent last, whether or not it had an answer.
fn last_hop(request: http::Request) -> HttpRequest {
    let _ = request.send();
    http_requests().pop().unwrap()
}

#[test]
fn json_goes_out_and_comes_back() {
    let answer = HttpAnswer::new(201).header("Age", "3").body("[2]");
    answer_http("POST", "https://a.example/", answer);
    let response = http::post("https://a.example/").json(&[1]).send().unwrap();
    assert_eq!(
        (response.status(), response.header("AGE")),
        (201, Some("3"))
    );
    assert_eq!(response.json(), Ok([2]));
    let sent = &http_requests()[0];
    assert_eq!(sent.body, b"[1]");
    assert_eq!(sent.headers["content-type"], "application/json");
    assert_eq!(sent.headers["content-length"], "3");
}

#[test]
fn errors_are_unavailable_and_hide_the_query() {
    let url = "https://a.example/x?key=secret";
    answer_http("GET", url, HttpAnswer::new(503));
    let error = http::get(url)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap_err();
    let expected = Failure::unavailable("https://a.example/x: answered with status 503");
    assert_eq!(Failure::from(error), expected);
}

#[test]
fn unusable_urls_are_never_sent_or_echoed() {
    for url in [
        "https://user:secret@a.example/",
        "https://a.example\\secret@b.example/",
        "ftp://a.example/secret",
        "a.example/secret",
        "https:///secret",
        "https://a.example:70000/secret",
    ] {
        let error = http::get(url).send().unwrap_err().to_string();
        assert!(!error.contains("secret"), "{error}");
    }
    assert_eq!(http_requests(), []);
}

#[test]
fn paths_and_queries_are_escaped_once() {
    let request = http::get("http://[2001:db8::1]:81/é a%20b?x[]=1#top").query("q", "a&b=c");
    let expected = "http://[2001:db8::1]:81/%C3%A9%20a%20b?x%5B%5D=1&q=a%26b%3Dc";
    assert_eq!(last_hop(request).url, expected);
}

#[test]
fn relative_locations_are_resolved() {
    let start = "https://a.example/x/y/z?q";
    for (location, expected) in [
        ("w", "https://a.example/x/y/w"),
        ("../w#top", "https://a.example/x/w"),
        ("/w?to=http://c/[", "https://a.example/w?to=http://c/%5B"),
        ("?page=2", "https://a.example/x/y/z?page=2"),
        ("//b.example/w", "https://b.example/w"),
    ] {
        redirect("GET", start, 302, location);
        assert_eq!(last_hop(http::get(start)).url, expected);
    }
}

#[test]
fn credentials_stay_within_their_origin() {
    let start = "https://a.example/";
    for (location, kept) in [
        ("/next", true),
        ("https://A.example:443/next", true),
        ("https://b.example/", false),
        ("https://a.example:8443/", false),
        ("http://a.example:443/", false),
    ] {
        redirect("GET", start, 307, location);
        let request = http::get(start)
            .header("Authorization", "a")
            .header("Cookie", "b");
        let headers = last_hop(request.header("Accept", "c")).headers;
        assert_eq!(headers.contains_key("authorization"), kept, "{location}");
        assert_eq!(headers.contains_key("cookie"), kept, "{location}");
        assert_eq!(headers["accept"], "c");
    }
}

#[test]
fn only_307_and_308_repeat_a_post() {
    for status in [301, 302, 303, 307, 308] {
        redirect("POST", "https://a.example/", status, "/next");
        let hop = last_hop(http::post("https://a.example/").json(&1));
        let expected = if status >= 307 {
            ("POST", 1, 2)
        } else {
            ("GET", 0, 0)
        };
        assert_eq!((&*hop.method, hop.body.len(), hop.headers.len()), expected);
    }
}

#[test]
fn five_redirects_are_followed_and_six_are_not() {
    for hop in 0..6 {
        redirect(
            "GET",
            &format!("https://a.example/{hop}"),
            302,
            &(hop + 1).to_string(),
        );
    }
    answer_http("GET", "https://a.example/6", HttpAnswer::new(200));
    assert_eq!(
        http::get("https://a.example/1").send().unwrap().url(),
        "https://a.example/6"
    );
    let error = http::get("https://a.example/0").send().unwrap_err();
    assert!(error.to_string().contains("more than 5 redirects"));
}

#[test]
fn redirect_to_userinfo_is_refused() {
    redirect(
        "GET",
        "https://a.example/",
        302,
        "https://a.example@b.example/",
    );
    let error = http::get("https://a.example/").send().unwrap_err();
    assert!(error.to_string().contains("user name or password"));
    assert_eq!(http_requests().len(), 1);
}
