<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
  <title type="html">arXiv Query: search_query=all:soil</title>
  <updated>2030-01-31T00:00:00-05:00</updated>
  <opensearch:totalResults>1</opensearch:totalResults>
  <entry>
    <id>http://arxiv.example/abs/3001.00001v2</id>
    <published>2030-01-02T03:04:05Z</published>
    <updated>2030-01-09T03:04:05Z</updated>
    <title>Soil moisture
      from a shed</title>
    <summary>  We show that $x &lt; y$.
</summary>
    <author><name>Zoë One</name></author>
    <author><name>B. Two</name></author>
    <link href="http://arxiv.example/abs/3001.00001v2" rel="alternate" type="text/html"/>
    <link title="pdf" href="http://arxiv.example/pdf/3001.00001v2" rel="related" type="application/pdf"/>
  </entry>
</feed>
